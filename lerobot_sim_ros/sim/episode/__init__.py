"""Implements the state machine that runs one episode at a time, independently of ROS."""
