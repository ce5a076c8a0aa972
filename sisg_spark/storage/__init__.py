"""Files on any store: locations, the lease, array and JSON files, and the local cache."""
