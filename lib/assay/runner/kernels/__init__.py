"""Running one notebook under papermill, in a kernel that starts quickly."""
