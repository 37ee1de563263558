"""Labels, splits and the loops that learn from them. Nothing here sees the store or Ray."""
