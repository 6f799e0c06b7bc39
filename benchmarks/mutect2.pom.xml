<!-- The jars of GATK, less those that Mutect2 does not use and Maven Central cannot resolve. See mutect2.py. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>somacall</groupId>
  <artifactId>mutect2</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.broadinstitute</groupId>
      <artifactId>gatk</artifactId>
      <version>4.7.0.0</version>
      <exclusions>
        <exclusion><groupId>com.github.fommil.netlib</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>com.google.cloud.bigdataoss</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>org.apache.orc</groupId><artifactId>*</artifactId></exclusion>
        <exclusion>
          <groupId>com.fasterxml.jackson.module</groupId>
          <artifactId>jackson-module-scala_2.13</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
