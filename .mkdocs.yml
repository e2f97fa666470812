site_name: bayescycle
strict: true
use_directory_urls: false  # so that the site opens from a folder, with no server
theme:
  name: readthedocs
  highlightjs: false

nav:
  - Guide:
      - index.md
      - designs.md
      - guide-cycle.md
      - guide-cluster.md
      - glossary.md
  - Methods:
      - cycling.md
      - comparing-cultures.md
      - inference.md
      - posterior.md
      - gene-tests.md
      - clustering.md
      - mixture-methods.md
      - environment-tests.md
      - mixture-posterior.md
      - families.md
      - comparing-models.md
      - annotation.md
      - studies.md
      - validation.md
  - Reference:
      - input.md
      - commands.md
      - outputs.md
      - figures.md
      - saving.md
      - reference.md
      - performance.md
      - architecture.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            filters: ["!^_", "!^(from_record|to_record|estimate|procedure|prepare_screen|quantity|plotting_times|plotted_curves|rows_of|plot_rows|with_notes|wave_curves|settled)$"]
