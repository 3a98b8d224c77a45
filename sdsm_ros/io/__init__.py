"""Bags, folders, KITTI and NYU in; files, bags and reports out."""
