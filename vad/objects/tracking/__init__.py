"""Links detections and movers into tracklets, and joins those into tracks."""
