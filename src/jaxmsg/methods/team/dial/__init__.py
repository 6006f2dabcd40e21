"""RIAL and DIAL (Foerster et al. 2016)."""
