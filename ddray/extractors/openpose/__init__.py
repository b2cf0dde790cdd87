"""OpenPose (Cao et al., 2017): its networks, the decoding of their maps, and the JSON files of CMU's program."""
