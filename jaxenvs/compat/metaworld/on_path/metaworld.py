"""What `import metaworld` finds in a worker. It replaces itself, as the parent's `install` did."""

from jaxenvs.compat.metaworld import install, settings

install(settings.uses_old_gym(), **settings.installed_options())
