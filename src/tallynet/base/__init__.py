"""What every layer needs: errors, array types, the compiler's settings and the memory limit."""
