"""Low-precision numerics: casts of whole arrays, audits of their flags, scaled formats and packed codes."""
