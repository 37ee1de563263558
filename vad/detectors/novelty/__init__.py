"""What a camera has seldom shown in this part of its picture."""
