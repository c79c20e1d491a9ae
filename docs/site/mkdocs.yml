site_name: polylm-torch
docs_dir: ..
site_dir: ../../build/docs
use_directory_urls: false # so that the pages also work as files
strict: true
theme: readthedocs
hooks: [pages.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /checkpoints/
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../..]
          options:
            extensions: [field_comments.py]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_overloads: false
            inherited_members: true
            members_order: source
            docstring_section_style: list
nav:
  - README.md
  - Guides:
      - docs/guide-porting.md
      - docs/guide-corpus.md
      - docs/guide-research.md
  - Topics:
      - docs/how-it-works.md
      - docs/comparing.md
      - docs/senses.md
      - docs/text.md
      - docs/words.md
      - docs/python.md
      - docs/checkpoints.md
      - docs/parity.md
      - docs/departures.md
      - docs/training.md
      - docs/evaluation.md
      - docs/events.md
      - docs/speed.md
  - Reference:
      - docs/commands.md
      - docs/api.md
      - docs/methods.md
      - docs/results.md
      - docs/development.md
      - CHANGELOG.md
