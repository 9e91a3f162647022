"""What `import gym_rearrangement` finds in a worker. It replaces itself with ours."""

from jaxenvs.compat.finder import serve_in_worker

serve_in_worker(__name__)
