"""The built-in plugins. They use only the API that any other plugin has."""
