"""Plans run as arithmetic circuits, which list only the products that are not zero."""
