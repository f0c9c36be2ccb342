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
  - Start: [tutorial.md, switching.md]
  - Rank features: [measuring.md, folds.md, scores.md, intervals.md, effects.md, any-model.md]
  - Handle correlated ones: [twins.md]
  - Choose a set: [selection.md]
  - Validate a model: [comparing.md, segments.md, reports.md]
  - Study a panel: [panels.md]
  - Work from a file: [command.md, files.md, file-folds.md, models.md]
  - Run a large job: [engines.md, dask.md, speed.md, limits.md]
  - Reference: [api.md, contributing.md]
