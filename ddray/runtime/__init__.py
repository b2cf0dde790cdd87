"""The only package that imports Ray. It maps, searches and trains, and knows nothing of drivers."""
