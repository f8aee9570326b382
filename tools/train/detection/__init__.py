"""What recipes for boxes and masks share: data sets, augmentation, box coding and matching."""
