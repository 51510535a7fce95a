"""Transcripts, resuming, paging and compaction."""
