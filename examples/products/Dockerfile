# compose.sh builds the binary, which is static.
FROM scratch
COPY .build/products /products
USER 65534
ENTRYPOINT ["/products"]
