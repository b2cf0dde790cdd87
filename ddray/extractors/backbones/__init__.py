"""VGG16 and Inception V3."""
