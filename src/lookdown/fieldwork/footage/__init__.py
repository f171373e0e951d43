"""Reading what a user filmed: videos, photos, their heights, and the boxes drawn on them."""
