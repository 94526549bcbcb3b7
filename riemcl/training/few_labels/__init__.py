"""What helps where labels are few or wrong."""
