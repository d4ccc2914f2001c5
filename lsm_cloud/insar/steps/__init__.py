"""The steps from radar products to rates, motion and candidates."""
