"""The actions that train, apply and cross-validate taxonomic classifiers."""
