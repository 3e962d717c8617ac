"""The worst case of a two-stage loss with continuous recourse over a Wasserstein ball."""
