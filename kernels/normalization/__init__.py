"""A faster group norm for bfloat16 maps on CPUs."""
