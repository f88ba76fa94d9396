"""The Host in a Web Worker, packed as a static site."""
