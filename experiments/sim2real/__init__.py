"""Does a segmenter that has seen only simulated scans work on real ones? See docs/sim2real.md."""
