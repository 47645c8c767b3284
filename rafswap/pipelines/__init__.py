"""Photos in, a result out."""
