"""Decides who gets in, with no I/O: a Request goes in, and a Grant or a Reply comes out."""
