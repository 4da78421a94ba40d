"""The command, the audit and the file formats."""
