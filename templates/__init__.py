"""Report templates, installed as the package `olsaudit.templates`."""
