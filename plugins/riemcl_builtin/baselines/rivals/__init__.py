"""The methods of SymCL's comparison."""
