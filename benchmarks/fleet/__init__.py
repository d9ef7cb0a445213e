"""Running many shops for a long time: scale, crashes, a year's soak and the speed of every command."""
