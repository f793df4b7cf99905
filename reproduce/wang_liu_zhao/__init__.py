"""Wang, Liu and Zhao, "Inner Attention based Recurrent Neural Networks for Answer Selection" (ACL 2016)."""
