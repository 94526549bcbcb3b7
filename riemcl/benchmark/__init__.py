"""`riemcl benchmark`: each config on each dataset, in one table."""
