"""What the topics share: ids, metadata, files, stored bundles and the report's page."""
