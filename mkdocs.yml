site_name: jaxenvs
strict: true
use_directory_urls: false  # so that site/index.html opens without a server
hooks: [.ci/mkdocs_hooks.py]
watch: [README.md, jaxenvs, envs_thor_bridge]

validation:
  anchors: warn
  unrecognized_links: warn

theme:
  name: readthedocs
  highlightjs: false

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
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
