"""The logical types. A family is one module, with its types, operations, adapters and forms in other libraries."""
