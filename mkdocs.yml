site_name: densefit
theme:
  name: readthedocs
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            inherited_members: true
            members_order: source
            filters: ["!^_", "!^around$"]
nav:
  - index.md
  - getting-started.md
  - Using it:
      - estimators.md
      - command-line.md
      - likelihoods.md
      - uncertainty.md
      - tables.md
      - files.md
      - plots.md
      - large-data.md
      - deployment.md
      - network.md
      - from-scikit-learn.md
  - How it works:
      - mathematics.md
      - recipe.md
      - architecture.md
      - benchmarks.md
  - Reference:
      - limits.md
      - model-file.md
      - api.md
