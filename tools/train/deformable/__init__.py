"""Deformable ConvNets (Dai et al., ICCV 2017): R-FCN, Faster R-CNN and DeepLab."""
