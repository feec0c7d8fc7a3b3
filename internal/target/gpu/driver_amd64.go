package gpu

// ldconfigArchitecture is how "ldconfig -p" marks the libraries of this architecture.
const ldconfigArchitecture = "x86-64"
