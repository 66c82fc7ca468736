"""The Laplace approximation: the MAP, Hessians and principal components."""
