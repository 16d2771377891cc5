"""From episodes to scores: the queue, the journal, aggregation, comparison and the report. No ROS."""
