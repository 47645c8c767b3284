"""The three ways to swap one analysed face."""
