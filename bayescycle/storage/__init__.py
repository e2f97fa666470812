"""The netCDF format of saved results. It knows records, and no model."""
