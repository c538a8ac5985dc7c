"""The times that the cost model's weights are fitted to, and the fit."""
