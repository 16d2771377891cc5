# The last step that a recorder has processed. The recorder publishes this on "progress", and repeats it as a heartbeat.

string name                # The recorder's name in ResetEpisode.recorders, such as "recorder" or "bag".
string instance_id         # Unique id, which is new each time the recorder starts.
string episode_id          # The episode that is being recorded. Empty before the first episode.
uint32 step                # The last step of that episode that the recorder has processed.
string settled_episode_id  # The last episode that the recorder has finished processing.
string settled_as          # What became of it: "saved" (on disk), "skipped" (not wanted) or "lost" (incomplete).
