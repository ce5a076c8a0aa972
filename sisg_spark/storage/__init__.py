"""Files on any store: locations and their stores, the lease, array and JSON files, the cache."""
