"""Reading and writing what users bring: tables, documents and photos. It imports only core."""
