site_name: jaxenvs
strict: true
use_directory_urls: false  # so that site/index.html opens without a server
hooks: [sitegen/hooks.py]
watch: [README.md, jaxenvs, envs_thor_bridge]

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  font: false  # The site loads nothing from the network.
  icon: {logo: material/robot-industrial}
  features:
    - content.code.copy
    - navigation.footer
    - navigation.prune
    - navigation.tabs
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      primary: blue grey
      accent: deep orange
      toggle: {icon: material/weather-night, name: Dark}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
      accent: deep orange
      toggle: {icon: material/weather-sunny, name: Light}

extra_css: [site.css]

# sitegen/hooks.py adds the gallery to Environments, and the modules to API.
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Environments:
      - environments/index.md
      - environments/metaworld.md
      - environments/continual-world.md
      - environments/fetch.md
      - environments/household.md
      - environments/household-tasks.md
      - environments/thor.md
      - environments/goright.md
  - Guides:
      - guides/rollouts.md
      - guides/evaluation.md
      - guides/training.md
      - guides/viewer.md
      - guides/meta-learning.md
      - Planning: guides/planning.md
      - guides/gradients.md
      - guides/wrappers.md
      - guides/rendering.md
      - guides/original-look.md
      - guides/datasets.md
      - guides/lerobot.md
      - Control and physics: guides/robots.md
      - guides/writing-a-task.md
      - guides/migrating.md
      - guides/original-scripts.md
      - guides/original-api.md
      - guides/host.md
      - guides/backends.md
      - guides/accelerators.md
      - guides/command-line.md
  - Results:
      - results/performance.md
      - results/fidelity.md
      - results/learning.md
      - Gradients: results/gradients.md
      - Fetch: results/fetch.md
      - Household: results/household.md
      - GoRight: results/goright.md
      - results/mjcf.md
      - results/pictures.md
      - results/compatibility.md
  - Internals:
      - internals/architecture.md
      - internals/engine.md
      - internals/kernel.md
      - internals/renderer.md
      - internals/formats.md
      - CONTRIBUTING.md
  - API:
      - api.md
  - Changelog: CHANGELOG.md

markdown_extensions:
  - attr_list
  - def_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # A lazily loaded package lists its names in __init__.pyi, as `import x as x`.
            extensions: [griffe_public_redundant_aliases]
            filters: public
            heading_level: 1
            inherited_members: true
            merge_init_into_class: true
            preload_modules: [gymnax]
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
