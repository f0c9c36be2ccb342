site_name: shufflewise
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions: [md_in_html]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_overloads: false
            members_order: source
            filters: ["!^_"]
nav:
  - index.md
  - tutorial.md
  - measuring.md
  - any-model.md
  - intervals.md
  - effects.md
  - twins.md
  - segments.md
  - selection.md
  - panels.md
  - command.md
  - files.md
  - models.md
  - comparing.md
  - reports.md
  - dask.md
  - switching.md
  - engines.md
  - speed.md
  - limits.md
  - api.md
  - contributing.md
