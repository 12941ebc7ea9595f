"""The boxes of MP4 and MOV."""
