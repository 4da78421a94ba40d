site_name: tyval
site_description: A typed evaluator for scalars, columns and tensors
site_dir: build/site
hooks: [tools/site_hooks.py]
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  anchors: warn
  unrecognized_links: warn
  omitted_files: warn
