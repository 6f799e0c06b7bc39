"""The evidence tables: their schemas and versions, and reading and writing them."""
