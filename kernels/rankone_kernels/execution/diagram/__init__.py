"""Decision diagrams, whose size follows what is possible and not the treewidth."""
